# Build it in a folder that has the package's tarball: docker build -f deploy/Dockerfile -t recloser .

# The full image has the compiler that better-sqlite3 needs where it has no prebuilt binary.
FROM node:22-bookworm AS install
WORKDIR /opt/recloser
# The digit leaves out the tarball of recloser-core.
COPY recloser-[0-9]*.tgz recloser.tgz
# npm goes on without an optional package that it cannot build, so the second command checks for the SQLite driver.
RUN npm install --prefix . ./recloser.tgz && node -e "require('better-sqlite3')(':memory:')"

FROM node:22-bookworm-slim
COPY --from=install /opt/recloser/node_modules /opt/recloser/node_modules
ENV PATH=/opt/recloser/node_modules/.bin:$PATH
RUN install -d -o 1000 -g 1000 /var/lib/recloser
# The image's user `node`. Kubernetes can tell that it is not root only from a number.
USER 1000:1000
WORKDIR /var/lib/recloser
VOLUME /var/lib/recloser
EXPOSE 8080
# No shell or npm stands in between, so signals reach the gateway.
# The flag makes large bodies cheaper: see "Large bodies" in docs/deploying.md.
ENTRYPOINT ["node", "--initial-old-space-size=128", "/opt/recloser/node_modules/.bin/recloser"]
CMD ["serve", "/etc/recloser/recloser.yaml"]
