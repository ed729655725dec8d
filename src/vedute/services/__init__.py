"""Clients of outside services. None is contacted unasked."""
