"""Shared numerical routines: arrays in, arrays out."""
