"""fluid.py SIDE STEPS [INTERVAL]: molecular dynamics of SIDE^3 atoms, bonded in pairs, in OpenMM.

It fetches the energy and the positions after every INTERVAL steps, or else only at the end.
It prints the seconds that the steps took, and those since the start of the script.
"""
import itertools
import sys
import time

start = time.monotonic()

import numpy  # noqa: E402
import openmm  # noqa: E402

side, steps = map(int, sys.argv[1:3])
interval = int(sys.argv[3]) if sys.argv[3:] else steps
system, charges, bonds = openmm.System(), openmm.NonbondedForce(), openmm.HarmonicBondForce()
system.setDefaultPeriodicBoxVectors(*numpy.eye(3) * side * 0.4)
charges.setNonbondedMethod(charges.CutoffPeriodic)
for atom in range(side ** 3):
    system.addParticle(40)
    charges.addParticle(0.1 if atom % 2 else -0.1, 0.3, 1)
    if atom % 2:
        bonds.addBond(atom - 1, atom, 0.4, 40000)
system.addForce(charges)
system.addForce(bonds)

integrator = openmm.VerletIntegrator(0.002)
context = openmm.Context(system, integrator, openmm.Platform.getPlatformByName("OpenCL"))
lattice = numpy.array(list(itertools.product(range(side), repeat=3)))
context.setPositions(0.4 * numpy.random.default_rng(7).normal(lattice, 0.05))
integrator.step(5)
context.getState(getEnergy=True)

warm = time.monotonic()
for _ in range(steps // interval):
    integrator.step(interval)
    context.getState(getEnergy=True, getPositions=True).getPotentialEnergy()
print(time.monotonic() - warm, time.monotonic() - start, sep="\n")
