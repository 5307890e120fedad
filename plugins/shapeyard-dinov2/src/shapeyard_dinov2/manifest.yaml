interface: 1

components:
  descriptor:
    dinov2:
      target: shapeyard_dinov2.descriptor:Dinov2
      summary: Features of the pretrained DINOv2 vision transformer

presets:
  dinov2-linear:
    summary: The deep baseline for whole images, a linear classifier on DINOv2
    pipeline:
      descriptor: dinov2
      learner: linear
      detector: whole-image
