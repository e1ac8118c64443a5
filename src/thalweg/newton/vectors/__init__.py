"""Minima and roots over real vectors, and the derivatives that they need."""
