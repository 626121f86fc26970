"""OpenCV takes the square root of a signed gradient, and carries the NaNs into a sum."""
import cv2
import numpy

noise = numpy.random.default_rng(7).integers(0, 256, (32, 32), dtype=numpy.uint8)
slope = cv2.Sobel(cv2.UMat(noise), cv2.CV_32F, 1, 0)
root = cv2.sqrt(cv2.magnitude(slope, slope))  # the first two kernels named KF are healthy
print(cv2.add(cv2.sqrt(slope), root).get().sum())
