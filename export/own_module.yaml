# The spec of own_module.py. Copy each value from your own training code.
arguments: {classes: 3}  # SmallYolo(classes=3)

size: 224
resize: opencv
divide_by: 255
mean: [0.485, 0.456, 0.406]
std: [0.229, 0.224, 0.225]

boxes: 2
order: [xywhp, classes]  # in each cell: x, y, w, h and confidence for each box, then the classes
sigmoid: [xywhp]
softmax: true
sizes: root              # the network gives the square roots of w and h
