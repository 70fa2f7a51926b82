"""Rebuilds the shipped prior from the public sets: python -m kernelcast.prior"""

import json

from kernelcast.evaluation.sweeps import PublicSets
from kernelcast.learning.pooling import PriorBuilder
from kernelcast.learning.shipped import write_prior
from kernelcast.prior.witness import FILE, witness

if __name__ == "__main__":
    write_prior(PriorBuilder().build(PublicSets().everything()))
    FILE.write_text(json.dumps(witness(), indent=0) + "\n", encoding="utf-8")
