"""Finds the edges in two frames with OpenCV, which runs each operation on a UMat in OpenCL."""
import hashlib
import sys

import cv2
import numpy

if not cv2.ocl.useOpenCL():
    sys.exit("OpenCV does not accept the device")

noise = numpy.random.default_rng(7).integers(0, 256, (8, 8, 3), dtype=numpy.uint8)
picture = cv2.resize(noise, (32, 32))
turn = cv2.getRotationMatrix2D((16, 16), 30, 1)

for shift in range(2):
    frame = cv2.warpAffine(cv2.UMat(numpy.roll(picture, shift, axis=1)), turn, (32, 32))
    grey = cv2.equalizeHist(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY))
    edges = cv2.Canny(cv2.GaussianBlur(grey, (5, 5), 1.2), 40, 120)
    slope = cv2.magnitude(cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1))
    print(cv2.mean(slope)[0], *(hashlib.sha256(result.get().tobytes()).hexdigest()[:16]
                                for result in (frame, edges, slope)))
