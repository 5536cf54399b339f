# Each collector is a library in a folder of its own. They share the sender.
kiln_add_folders(agent/*)

add_library(kiln_sender STATIC address.c sender.c uplink.c)
kiln_link(kiln_sender USES base document formats gzip json metrics model remote PACKAGES jansson)
