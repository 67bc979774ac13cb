# yaml-language-server: $schema=../schemas/study.json
# Fits the built-in timing profile to three sorts of public measurement at once. docs/accuracy.md says where they are.
#   runner run specs/calibrate.yaml --set data=measured
#   cp out/calibrate/profile/timing.yaml internal/serving/timing/builtin.yaml
# By default it runs on simulated stand-ins.
version: 1
include: [include/calibrate-stages.yaml, include/calibrate-requests.yaml, include/calibrate-steps.yaml]

stages:
  # Every stage trains; calibrate-holdout.yaml gives the error on unseen ones.
  training_stages:
    kind: derive
    input: stages
    columns: {split: '"train"'}
  profile:
    kind: fit
    input: [training_stages, requests, steps]
    prior: data/starting-profile.yaml
    # No entry for a single model, and strong regularisation: this profile must carry over to other models.
    entries: [any, gpu]
    regularization: [1]
