"""`dangerband probe`: is one model in the band?

A probe is a study of that model, written for the user.
"""
