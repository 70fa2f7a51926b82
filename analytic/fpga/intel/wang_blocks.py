"""A kernel as the tree of blocks that Wang et al.'s framework takes."""

import numpy as np

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.fpga.datapath import Datapath
from kernelcast.analytic.fpga.intel.plan import LATENCIES, Hardware, is_off_chip
from kernelcast.analytic.fpga.intel.wang import Block, Design, GlobalAccess
from kernelcast.analytic.fpga.nest import Nest, Site
from kernelcast.analytic.ir.geometry import THREADS


def design(hardware: Hardware, banks: int) -> Design:
    """The operations of a fully unrolled loop count for the block around it."""
    # Cyc includes local memory. Global memory is counted apart.
    datapath = Datapath(
        LATENCIES,
        lambda site: 0 if is_off_chip(site) else hardware.access_cycles(site),
        hardware.unrolling,
    )

    def block(nest: Nest) -> Block:
        is_rolled = ~hardware.unrolling[nest].flat
        accesses = [_access(site, hardware) for site in nest.own_sites if is_off_chip(site)]
        children = map(block, nest.children)
        cycles = np.maximum(datapath.depth(nest), 1) * is_rolled
        return Block(
            cycles, nest.share * hardware.iterations(nest), tuple(accesses), tuple(children)
        )

    return Design(block(hardware.root), hardware.work_items / hardware.simd, hardware.units, banks)


def _access(site: Site, hardware: Hardware) -> GlobalAccess:
    width = site.access.width
    copies: Array = hardware.simd
    for nest in site.nest.path:
        copies = copies * hardware.unrolling[nest].copies
    steps = [site.stride(THREADS[0]), *site.strides.values()]
    return GlobalAccess(
        bytes=width,
        copies=copies,
        is_coalesced=hardware.ports(site) <= 1,
        is_sequential=np.any([np.abs(step) == width for step in steps], axis=0),
    )
