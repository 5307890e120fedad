# Thureson and Carlsson's tables 1 and 2, and the search that they leave as future work.
title: Order types on Caltech-4
datasets:
  faces: &whole
    data: $SHAPEYARD_DATA/caltech4/classes
    classes: [faces]
    pipelines: [nn-whole, edited-nn-whole]
  airplanes: {<<: *whole, classes: [airplanes]}
  motorbikes: {<<: *whole, classes: [motorbikes]}
  cars: {<<: *whole, classes: [cars]}
  faces-boxed: &boxed
    data: $SHAPEYARD_DATA/caltech4/boxes.json
    classes: [faces]
    negatives: $SHAPEYARD_DATA/caltech4/classes/background
    own_negatives: false
    pipelines: [nn-cropped, edited-nn-cropped, order-type-search]
  airplanes-boxed: {<<: *boxed, classes: [airplanes]}
  motorbikes-boxed: {<<: *boxed, classes: [motorbikes]}
pipelines:
  nn-whole: order-type-nn
  edited-nn-whole: order-type-edited-nn
  nn-cropped: {extends: order-type-nn, detector: {boxes: true}}
  edited-nn-cropped: {extends: order-type-edited-nn, detector: {boxes: true}}
  order-type-search: order-type-search
# Settings were chosen on the reserved fifth, which is never tested on.
protocol: {name: holdout, test_share: 0.5, reserve: 0.2, copies: identical}
seeds: 10
metric: accuracy_at_eer
