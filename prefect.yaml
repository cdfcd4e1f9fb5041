# Deployments for a Prefect worker, in place of `stationgcn schedule`. See docs/operation.md.
# STATIONGCN_PROJECT_FOLDER=FOLDER prefect deploy --all, with the folder as the worker sees it.

name: stationgcn
pull: []  # the worker has stationgcn installed

definitions:
  work_pool: &work_pool
    name: stationgcn
    job_variables:
      working_dir: "{{ $STATIONGCN_PROJECT_FOLDER }}"
      env:
        DO_NOT_TRACK: "1"  # Prefect is imported before stationgcn can set this

deployments:
  - name: train
    entrypoint: stationgcn.flows.schedule.scheduled
    parameters: {job: train, project_file: stationgcn.yml}
    schedules: [{cron: "0 3 * * 1", timezone: UTC}]
    work_pool: *work_pool

  - name: predict
    entrypoint: stationgcn.flows.schedule.scheduled
    parameters: {job: predict, project_file: stationgcn.yml}
    schedules: [{cron: "15 * * * *", timezone: UTC}]
    work_pool: *work_pool

  - name: verify
    entrypoint: stationgcn.flows.schedule.scheduled
    parameters: {job: verify, project_file: stationgcn.yml}
    schedules: [{cron: "30 6 * * *", timezone: UTC}]
    work_pool: *work_pool
