"""Asking real models. Only this folder imports torch, and its runner does not."""
