"""OpenMM takes one step too long for rigid water, whose constraints then have no solution."""
import numpy
import openmm

system = openmm.System()
for mass in 16, 1, 1:
    system.addParticle(mass)
for pair, length in ((0, 1), 0.1), ((0, 2), 0.1), ((1, 2), 0.1 * 2 ** 0.5):
    system.addConstraint(*pair, length)

integrator = openmm.VerletIntegrator(0.002)
context = openmm.Context(system, integrator, openmm.Platform.getPlatformByName("OpenCL"))
context.setPositions(numpy.array([[0, 0, 0], [0.1, 0, 0], [0, 0.1, 0]]))
context.setVelocities(numpy.array([[0, 0, 0], [0, 0, 1], [0, 0, -1]]))
integrator.step(2)
integrator.setStepSize(1)
integrator.step(3)
print(context.getState(getPositions=True).getPositions(asNumpy=True))
