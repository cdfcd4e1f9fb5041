# The published five-station network and its settings. The series are simulated: see README.md.
name: five-stations
task: correct
target: temperature
stations: stations.csv
observations: simulated_observations.csv
forecasts: simulated_forecasts.csv
graph:
  threshold_km: 15
model:
  activation: tanh
  loss: mse
training:
  epochs: 100
  batch_size: 64
  learning_rate: 0.005
