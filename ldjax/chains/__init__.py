"""The protocol that every search and sampler follows, and the driver that runs many chains of one."""
