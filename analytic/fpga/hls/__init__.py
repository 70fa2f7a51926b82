"""AMD's flows: Vitis HLS and the Merlin compiler."""
