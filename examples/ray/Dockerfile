# In a clone: make wheel && docker build -f examples/ray/Dockerfile -t llamarunner-ray dist
# The wheel must be for this image's Python.
FROM rayproject/ray:2.61.0-py311-cpu
COPY *.whl /tmp/wheel/
RUN pip install --no-cache-dir "$(ls /tmp/wheel/*.whl)[ray]"
