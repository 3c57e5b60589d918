# On Linux, PyPI's torch carries its own CUDA libraries and Triton. The host provides the driver:
#   docker build -t softclt . && docker run --gpus all softclt +experiment=ucr
FROM python:3.12-slim

# Triton compiles its launcher with a C compiler at run time.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml constraints.txt README.md LICENSE /src/
COPY conf /src/conf
COPY softclt /src/softclt
RUN pip install --no-cache-dir -c /src/constraints.txt /src

RUN useradd --create-home --uid 1000 softclt \
    && install --directory --owner softclt /home/softclt/outputs
USER softclt
WORKDIR /home/softclt
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
ENTRYPOINT ["softclt-train"]
CMD ["+experiment=ucr"]
