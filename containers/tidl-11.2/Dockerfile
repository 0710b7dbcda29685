# TI's licence allows its tools for use with TI devices only, so they are downloaded and never redistributed.
# The other tidl-* folders link to this file and to its requirements.
ARG BASE
FROM $BASE
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ca-certificates curl graphviz libglib2.0-dev libgomp1 libgtk-3-dev libprotobuf-dev libyaml-cpp-dev \
        libpython3.10 python3 python3-pip \
    && rm -rf /var/lib/apt/lists/*
COPY requirements.txt /opt/
RUN python3 -m pip install --no-cache-dir --require-hashes --requirement /opt/requirements.txt

# TI publishes no checksums. The wheel goes by its address, since anyone could take its name on an index.
ARG RELEASE
ARG ONNXRUNTIME
ARG DOWNLOADS=https://software-dl.ti.com/jacinto7/esd/tidl-tools/$RELEASE
RUN python3 -m pip install --no-cache-dir --no-deps --no-index \
    "$DOWNLOADS/OSRT_TOOLS/X86_64_LINUX/UBUNTU_22_04/onnxruntime_tidl-$ONNXRUNTIME-cp310-cp310-linux_x86_64.whl"
ARG SOC
ARG SOC_FOLDER
RUN cd /opt \
    && curl --fail --location --retry 3 --silent --show-error --remote-name \
        "$DOWNLOADS/TIDL_TOOLS/$SOC_FOLDER/tidl_tools.tar.gz" \
    && tar --extract --no-same-owner --file tidl_tools.tar.gz \
    && rm tidl_tools.tar.gz \
    && chmod -R a+rX tidl_tools \
    && { [ -e tidl_tools/libvx_tidl_rt.so.1.0 ] || ln -s libvx_tidl_rt.so tidl_tools/libvx_tidl_rt.so.1.0; }
ENV TIDL_TOOLS_PATH=/opt/tidl_tools LD_LIBRARY_PATH=/opt/tidl_tools SOC=$SOC CONVERT_TIDL_RELEASE=$RELEASE
RUN python3 -c "import onnxruntime; assert 'TIDLCompilationProvider' in onnxruntime.get_available_providers()"
