"""The pretrained member: one network for every frequency, trained on simulated wards alone. See docs/pretrained.md."""
