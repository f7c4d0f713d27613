"""The default combiner: one generative model of the members' record, in closed form and in PyMC."""
