FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w" -o /tarry ./cmd/tarry && mkdir -m 700 /data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /tarry /usr/bin/tarry
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
ENV PATH=/usr/bin TARRY_LISTEN=0.0.0.0:8277 TARRY_DATA_DIR=/data
VOLUME /data
EXPOSE 8277
ENTRYPOINT ["tarry"]
CMD ["serve"]
