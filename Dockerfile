# "npm run image" makes the same image without Docker, and reads the base, the packages and the programs from here.
FROM node:24-bookworm-slim AS build
WORKDIR /opt/trimtab
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run prepare
# The same code that installs programs for the CLI downloads them here, and checks their published checksums.
RUN npx tsx scripts/copy-programs.ts /opt/programs helm kustomize sops trivy

FROM node:24-bookworm-slim
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates git gpg gpg-agent libnss-unknown openssh-client tini \
  && rm -rf /var/lib/apt/lists/* \
  # ssh refuses to run as a user that has no name. libnss-unknown names any other that the cluster picks.
  && useradd --uid 65532 --home-dir /tmp --no-create-home --no-log-init trimtab
COPY --from=build /opt/programs/ /usr/local/bin/
WORKDIR /opt/trimtab
COPY --from=build /opt/trimtab/package.json ./
COPY --from=build /opt/trimtab/schemas schemas
COPY --from=build /opt/trimtab/policies policies
COPY --from=build /opt/trimtab/dist dist
RUN ln -s /opt/trimtab/dist/trimtab.js /usr/local/bin/trimtab
USER 65532:65532
EXPOSE 8080
# tini reaps the helpers that git leaves behind when a fetch is cut short.
ENTRYPOINT ["tini", "--", "trimtab"]
