# The image of every toolchain that is a set of Python packages. `convert` installs the locked packages into
# site/ beforehand, so the build needs no network and no credentials reach a layer.
ARG BASE
FROM $BASE
ARG PYTHON
COPY site /opt/toolchain/lib/python$PYTHON/site-packages
# Old wheels link to libpython, which the loader does not find unless Python itself is linked to it.
# Bytecode is made now, as the root is read-only at run time. Some packages ship files that do not compile.
RUN python$PYTHON -m venv --without-pip /opt/toolchain \
    && ln -s "$(python$PYTHON -c 'import sys; print(sys.base_prefix)')"/lib/libpython*.so* /opt/toolchain/lib/ \
    && { python$PYTHON -m compileall -qq -j 0 -x '/(unit_)?tests/' /opt/toolchain/lib || true; }
ENV PATH=/opt/toolchain/bin:$PATH LD_LIBRARY_PATH=/opt/toolchain/lib
