"""`stationgcn predict`"""

from collections.abc import Sequence

from stationgcn.commands.terminal import progress_bar, say
from stationgcn.config.project import load_project
from stationgcn.flows.server import prefect_server

SHOWN_ROWS = 8


def run(
    project_file: str,
    overrides: Sequence[str],
    start: str | None = None,
    end: str | None = None,
    model: str | None = None,
    output: str | None = None,
) -> None:
    load_project(project_file, overrides)
    exported = model is not None and not model.startswith("models:/")
    with prefect_server(fall_back=exported):
        with progress_bar("Predicting"):
            from stationgcn.flows.predict import predict

            predicted = predict(project_file, overrides, start=start, end=end, model=model, output=output)
        say(predicted.summary)
        if output is None:
            first = predicted.rows.head(SHOWN_ROWS).to_string(index=False, float_format="{:.2f}".format)
            say("", first, "", "`--output FILE` saves all rows.")
