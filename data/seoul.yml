# Next-day maximum temperature at 25 stations in Seoul, summers 2013 to 2017, correcting the LDAPS model.
#
# Download "Bias correction of numerical prediction model temperature forecast" (Cho, Yoo, Im and Cha, 2020),
# data set 514 of the UCI Machine Learning Repository, https://archive.ics.uci.edu/dataset/514, and put
# Bias_correction_ucl.csv beside this file. Then: stationgcn train data/seoul.yml
#
# For the minimum, add --set target=tmin --set name=seoul-tmin
name: seoul-tmax
task: correct
target: tmax

stations:
  path: Bias_correction_ucl.csv
  keep: [Slope]

observations:
  path: Bias_correction_ucl.csv
  columns: {issue_time: Date, tmax: Next_Tmax, tmin: Next_Tmin}
  lead: 1d
  delay: 0h  # the data set gives the day's own extremes with each forecast

forecasts:
  path: Bias_correction_ucl.csv
  columns: {issue_time: Date, tmax: LDAPS_Tmax_lapse, tmin: LDAPS_Tmin_lapse}
  lead: 1d
  keep: [LDAPS_*, Solar radiation]
