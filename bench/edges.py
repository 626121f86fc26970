"""edges.py FRAMES: finds the edges in a video with OpenCV, which runs UMat operations in OpenCL."""
import sys

import cv2
import numpy

if not cv2.ocl.useOpenCL():
    sys.exit("OpenCV does not accept the device")

noise = numpy.random.default_rng(7).integers(0, 256, (24, 32, 3), dtype=numpy.uint8)
scene = cv2.resize(noise, (640, 480))
edge_pixels = 0
for shift in range(int(sys.argv[1])):
    grey = cv2.cvtColor(cv2.UMat(numpy.roll(scene, shift, axis=1)), cv2.COLOR_BGR2GRAY)
    smooth = cv2.GaussianBlur(cv2.equalizeHist(grey), (5, 5), 1.2)
    slope = cv2.magnitude(cv2.Sobel(smooth, cv2.CV_32F, 1, 0), cv2.Sobel(smooth, cv2.CV_32F, 0, 1))
    _, edges = cv2.threshold(slope, 60, 1, cv2.THRESH_BINARY)
    edge_pixels += numpy.count_nonzero(edges.get())
print(edge_pixels)
