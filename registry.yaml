# Every built-in component and preset. Parameters, defaults and limits live on the classes.
interface: 1

components:
  descriptor:
    shape-tokens:
      target: shapeyard_plugins.xcc.tokens:ShapeTokens
      summary: Connected pairs of line segments and ellipses (Chia et al. 2010)
    order-type:
      target: shapeyard_plugins.order_type.descriptor:OrderType
      summary: Histogram of all gradient triplets by order type (Thureson and Carlsson 2004)
    order-type-parts:
      target: shapeyard_plugins.order_type.parts:OrderTypeParts
      summary: Order-type histograms of a lattice of parts, which neighbouring windows share
    hog:
      target: shapeyard_plugins.hog.descriptor:Hog
      summary: Histograms of oriented gradients, with a dense fast path
    sift:
      target: shapeyard_plugins.sift:Sift
      summary: OpenCV's SIFT features
  codebook:
    radial:
      target: shapeyard_plugins.xcc.radial:Radial
      summary: Words with a place around the object's centre, chosen by sector (Chia et al. 2010)
    kmeans:
      target: shapeyard_plugins.kmeans:KMeans
      summary: Bag of words in spatial cells
  learner:
    adaboost-trees:
      target: shapeyard_plugins.learners.adaboost:AdaBoostTrees
      summary: Boosted CART trees whose paths are word combinations (xCCs)
    nn:
      target: shapeyard_plugins.learners.nearest:Nearest
      summary: Normalised inner product with the nearest example
    edited-nn:
      target: shapeyard_plugins.learners.nearest:EditedNearest
      summary: Nearest example, after dropping examples that lie among other classes
    linear:
      target: shapeyard_plugins.learners.linear:Linear
      summary: Regularised linear classifier; also regresses boxes
    svm:
      target: shapeyard_plugins.learners.svm:Svm
      summary: Support vector machine with a linear, RBF or chi-squared kernel
    random-forest:
      target: shapeyard_plugins.learners.forest:RandomForest
      summary: Random forest
    gradient-boosting:
      target: shapeyard_plugins.learners.boosting:GradientBoosting
      summary: Gradient-boosted trees
  detector:
    whole-image:
      target: shapeyard_plugins.detectors.whole_image:WholeImage
      summary: Classifies whole images, or their annotated boxes
    sliding-window:
      target: shapeyard_plugins.detectors.sliding_window:SlidingWindow
      summary: Scores windows at every place and size, with hard-negative mining
    cascade:
      target: shapeyard_plugins.detectors.cascade:Cascade
      summary: A cheap pipeline proposes boxes; later ones refine and rescore them
  reader:
    coco:
      target: shapeyard_plugins.formats.coco:Coco
      summary: COCO JSON
    voc:
      target: shapeyard_plugins.formats.voc:Voc
      summary: Pascal VOC XML, with ImageSets
    yolo:
      target: shapeyard_plugins.formats.yolo:Yolo
      summary: YOLO boxes and polygons
    labelme:
      target: shapeyard_plugins.formats.labelme:LabelMe
      summary: LabelMe JSON
    dlib:
      target: shapeyard_plugins.formats.dlib_xml:DlibXml
      summary: dlib's imglab XML
    csv:
      target: shapeyard_plugins.formats.table:Csv
      summary: A table with one box a row
    pascal1:
      target: shapeyard_plugins.formats.pascal1:Pascal1
      summary: PASCAL 1.00 text annotations
    caltech101:
      target: shapeyard_plugins.formats.caltech101:Caltech101
      summary: Caltech-101's class folders and .mat boxes
    masks:
      target: shapeyard_plugins.formats.masks:Masks
      summary: Images with a folder of masks
    folders:
      target: shapeyard_plugins.formats.folders:ClassFolders
      summary: A folder a class; `background` holds the negatives

presets:
  best:
    summary: The most accurate detector without pretrained weights
    pipeline:
      features:
        - descriptor: {name: hog, cells: 30, cell_size: 8, context: 1, means: colour}
        - {descriptor: {name: shape-tokens, ellipses: false}, codebook: radial}
      learner: svm
      detector:
        name: cascade
        copies: 4
        examples: 4000
        propose:
          descriptor: {name: hog, cells: 40, cell_size: 4, context: 1, means: colour}
          learner: linear
          detector:
            <<: &proposer
              name: sliding-window
              overlap: 0.5
              containment: 1
              calibrate: false
              mining_rounds: 1
            limit: 50
            negatives: 2000
        refine:
          - {descriptor: {name: hog, cells: 20, cell_size: 6, context: 1}, learner: {name: svm, centres: 1000}}
  fast:
    summary: The quickest detector
    pipeline:
      descriptor: {name: hog, cells: 30, cell_size: 6, context: 1}
      learner: svm
      detector:
        name: cascade
        examples: 2500
        proposals: 12
        positives: 12
        propose:
          descriptor: {name: hog, cells: 30, cell_size: 4, context: 1, signed: false, energy: false, orientations: 8}
          learner: linear
          detector:
            <<: *proposer
            limit: 16
            negatives: 1500
            mined: 1000
            scale_step: 1.2
            positives: 2
            shapes: 2
            voting: 0
        refine:
          - &nudge {descriptor: {name: hog, cells: 20, cell_size: 5, context: 1}, learner: {name: linear, ridge: 3}}
          - *nudge
  classify:
    summary: The most accurate whole-image classifier without pretrained weights
    pipeline:
      features:
        - descriptor: {name: sift, dense: true, image_side: 256}
          codebook:
            name: kmeans
            encoding: residuals
            size: 32
            dimensions: 64
            cells: [3]
            neighbours: 3
            scale_weight: 0.3
        - descriptor: {name: hog, cells: 64, cell_size: 12, colour: true}
      learner: {name: svm, kernel: linear, c: 3, scaling: columns}
      detector: whole-image
  xcc:
    summary: Combinations of line segments and ellipses (Chia et al. 2010)
    pipeline:
      descriptor: shape-tokens
      codebook: radial
      learner: adaboost-trees
      detector: {name: sliding-window, copies: 4}
  order-type-nn:
    summary: Order-type histograms with nearest neighbour (Thureson and Carlsson 2004)
    pipeline:
      descriptor: order-type
      learner: nn
      detector: whole-image
  order-type-edited-nn:
    summary: Order-type histograms with edited nearest neighbour (Thureson and Carlsson 2004)
    pipeline:
      descriptor: order-type
      learner: edited-nn
      detector: whole-image
  order-type-search:
    summary: Order-type histograms, with a search over window size and place
    pipeline:
      descriptor: {name: order-type-parts, parts: 8, points: 20, components: 24, context: 0.2}
      learner: svm
      detector:
        name: cascade
        examples: 2500
        proposals: 10
        copies: 2
        propose:
          descriptor: {name: order-type-parts, parts: 6, points: 12, components: 16}
          learner: linear
          detector:
            <<: *proposer
            limit: 20
            negatives: 1500
            mined: 1000
            scale_step: 1.25
            shapes: 2
        refine:
          - {descriptor: {name: order-type-parts, parts: 5}, learner: {name: linear, ridge: 3}}
  hog-svm:
    summary: The classic baseline, a linear SVM sliding over HOG
    pipeline:
      descriptor: hog
      learner: {name: svm, kernel: linear}
      detector: sliding-window
