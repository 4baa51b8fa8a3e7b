"""The paired bootstrap over scenarios, and the rules that turn intervals into verdicts."""
