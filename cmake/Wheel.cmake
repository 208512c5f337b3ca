# In a wheel, the installation lies inside the Python package. A script for each
# tool puts it on PATH.

foreach(tool ${KGEN_TOOLS})
  install(PROGRAMS cmake/tool.py DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME ${tool})
endforeach()
