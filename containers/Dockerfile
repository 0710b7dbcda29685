# The image of every toolchain that is a set of Python packages. `convert` installs the locked packages into
# site/ beforehand, so the build needs no network and no credentials reach a layer.
ARG BASE
FROM $BASE
ARG PYTHON
# Old wheels link to libpython, which the loader does not find unless Python itself is linked to it.
RUN python$PYTHON -m venv --without-pip /opt/toolchain \
    && ln -s "$(python$PYTHON -c 'import sys; print(sys.base_prefix)')"/lib/libpython*.so* /opt/toolchain/lib/
COPY site /opt/toolchain/lib/python$PYTHON/site-packages
ENV PATH=/opt/toolchain/bin:$PATH LD_LIBRARY_PATH=/opt/toolchain/lib
# The root is read-only at run time. Some packages ship files that are not meant to compile.
RUN python -m compileall -qq -j 0 /opt/toolchain/lib || true
