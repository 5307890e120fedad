title: With and without pretrained weights
datasets:
  caltech10:
    train: $SHAPEYARD_DATA/caltech10/train
    test: $SHAPEYARD_DATA/caltech10/test
pipelines: [classify, dinov2-linear]
