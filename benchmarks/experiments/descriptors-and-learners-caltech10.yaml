# Every descriptor with every learner, classifying whole images. Nothing here is tuned.
title: Descriptors against learners on ten classes of Caltech-101
datasets:
  caltech10:
    train: $SHAPEYARD_DATA/caltech10/train
    test: $SHAPEYARD_DATA/caltech10/test
pipelines:
  tokens-radial:
    descriptor: shape-tokens
    codebook: {name: radial, size: 100}  # For each class.
    detector: whole-image
  tokens-kmeans: {descriptor: shape-tokens, codebook: kmeans, detector: whole-image}
  sift-kmeans: {descriptor: sift, codebook: kmeans, detector: whole-image}
  hog: {descriptor: hog, detector: whole-image}
  order-type: {descriptor: order-type, detector: whole-image}
grid:
  learner: [adaboost-trees, nn, edited-nn, linear, svm, random-forest, gradient-boosting]
