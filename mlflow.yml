# Where stationgcn keeps its runs and models. MLflow itself does not read this file.
# The nearest mlflow.yml at or above a project file applies, and MLFLOW_TRACKING_URI overrides it.
# Relative paths start here. With no key set, each project has a store of its own in .stationgcn/.

# tracking_uri: http://mlflow.example.org:5000   # or sqlite:///mlflow.db, or postgresql://...
# registry_uri: http://mlflow.example.org:5000   # default: the tracking URI
# artifact_location: s3://bucket/stationgcn      # default: the server's, or mlartifacts/ beside a SQLite file
