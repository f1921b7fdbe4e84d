"""A project folder: its settings, its paths, and the simulated lender that can fill one."""
