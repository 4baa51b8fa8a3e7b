"""The thin core under the notebooks."""
