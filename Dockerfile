FROM python:3.13-slim

COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
RUN pip install --no-cache-dir "/source[postgres]" \
    && useradd --create-home windowseat \
    && install --directory --owner windowseat --mode 700 /data

USER windowseat
ENV WINDOWSEAT_HOST=0.0.0.0 WINDOWSEAT_DATA_DIR=/data HF_HOME=/data/models XDG_CACHE_HOME=/data/cache
VOLUME /data
EXPOSE 11435
HEALTHCHECK CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:11435/windowseat/health')"]
ENTRYPOINT ["windowseat"]
CMD ["serve"]
