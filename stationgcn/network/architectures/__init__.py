"""One module for each `model.kind`. Each has a class `Network`, which is a `BaseNetwork`."""
