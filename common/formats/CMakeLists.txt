kiln_library(formats USES base base64 json model symbols PACKAGES jansson)
