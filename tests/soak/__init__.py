"""Holds one kiln at its memory ceiling, and checks what it promises there: `./dev soak`.

load      the tenants' writes and the wide queries, and the check of every answer
gauge     the process's memory and descriptors
__main__  the run, and its verdict
"""
