# Chia et al.'s experiments on the four categories that can still be had, and what ellipses buy.
title: Line and ellipse combinations
datasets:
  horses:
    train: $SHAPEYARD_DATA/horses/train.json
    test: $SHAPEYARD_DATA/horses/test.json
  faces:
    train: $SHAPEYARD_DATA/caltech4/faces-train.json
    test: $SHAPEYARD_DATA/caltech4/faces-test.json
    pipelines: [xcc]
  airplanes:
    train: $SHAPEYARD_DATA/caltech4/airplanes-train.json
    test: $SHAPEYARD_DATA/caltech4/airplanes-test.json
    pipelines: [xcc]
  motorbikes:
    train: $SHAPEYARD_DATA/caltech4/motorbikes-train.json
    test: $SHAPEYARD_DATA/caltech4/motorbikes-test.json
    pipelines: [xcc, lines-only]
pipelines:
  xcc: xcc
  lines-only: {extends: xcc, descriptor: {ellipses: false}}
  paper-constants: ../pipelines/xcc-paper.yaml
# The published splits are kept whole, with the few images that they repeat.
protocol: {name: given, copies: ignore}
seeds: 3
