# Every descriptor with every learner, finding horses. Nothing here is tuned.
title: Descriptors against learners on the Weizmann horses
datasets:
  horses:
    train: $SHAPEYARD_DATA/horses/train.json
    test: $SHAPEYARD_DATA/horses/test.json
pipelines:
  xcc: xcc
  # The others rescore the same boxes, from the cascade's own linear HOG search: scanning every
  # window with each of them would take far longer. Calibrating does not change one class's AP.
  sift-kmeans:
    descriptor: sift
    codebook: kmeans
    detector: &rescoring {name: cascade, proposals: 10, examples: 3000, calibrate: false}
  hog: {descriptor: hog, detector: *rescoring}
  order-type: {descriptor: {name: order-type, points: 100}, detector: *rescoring}
grid:
  learner: [adaboost-trees, nn, edited-nn, linear, svm, random-forest, gradient-boosting]
