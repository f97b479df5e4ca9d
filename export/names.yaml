# Fewer names than the network has classes: the rest are dropped.
names: [cone, pallet]
