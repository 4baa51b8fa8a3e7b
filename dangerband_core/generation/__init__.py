"""Asking real models. Only this folder imports torch."""
