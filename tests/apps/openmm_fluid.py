"""Twenty steps of molecular dynamics in OpenMM: a periodic box of charged pairs of atoms.

An argument names another platform than OpenCL.
"""
import hashlib
import itertools
import sys

import numpy
import openmm

SIDE, SPACING = 6, 0.4  # atoms along an edge; nanometres between them

system = openmm.System()
system.setDefaultPeriodicBoxVectors(*numpy.eye(3) * SIDE * SPACING)
charges, bonds = openmm.NonbondedForce(), openmm.HarmonicBondForce()
charges.setNonbondedMethod(charges.CutoffPeriodic)
for atom in range(SIDE ** 3):
    system.addParticle(40)
    charges.addParticle(0.1 if atom % 2 else -0.1, 0.3, 1)
    if atom % 2:
        bonds.addBond(atom - 1, atom, SPACING, 50000)
system.addForce(charges)
system.addForce(bonds)

lattice = numpy.array(list(itertools.product(range(SIDE), repeat=3)))
integrator = openmm.VerletIntegrator(0.002)
platform = openmm.Platform.getPlatformByName(sys.argv[1] if len(sys.argv) > 1 else "OpenCL")
context = openmm.Context(system, integrator, platform)
context.setPositions(SPACING * numpy.random.default_rng(7).normal(lattice, 0.05))

for _ in range(4):
    integrator.step(5)
    state = context.getState(getEnergy=True, getPositions=True)
    positions = state.getPositions(asNumpy=True).value_in_unit(openmm.unit.nanometer)
    print(state.getPotentialEnergy(), hashlib.sha256(positions.tobytes()).hexdigest()[:16])
