# Build from the repository's root: docker build -f deploy/Dockerfile -t remit .
FROM node:24-bookworm-slim AS build
WORKDIR /source
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN node scripts/build.ts && npm prune --omit=dev --ignore-scripts

FROM node:24-bookworm-slim
COPY --from=build /source/package.json /source/LICENSE /opt/remit/
COPY --from=build /source/node_modules /opt/remit/node_modules
COPY --from=build /source/dist /opt/remit/dist
RUN ln -s /opt/remit/dist/remit.js /usr/local/bin/remit \
  && install -d -o node -g node -m 700 /var/lib/remit \
  && install -d -o node -g node /workspace
USER node
WORKDIR /workspace
ENV REMIT_HOME=/var/lib/remit
VOLUME /var/lib/remit
EXPOSE 7364
HEALTHCHECK --interval=10s CMD ["node", "-e", "fetch('http://127.0.0.1:7364/readyz').then((answer) => process.exit(answer.ok ? 0 : 1))"]
ENTRYPOINT ["remit"]
CMD ["serve", "--host", "0.0.0.0", "--no-link"]
