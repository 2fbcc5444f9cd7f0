# Written by `cotick deploy compose`.
name: cotick-vehicle-road-b7bd55c1
services:
  setup:
    image: localhost/cotick-vehicle-road
    user: "0:0"
    cap_drop:
    - ALL
    security_opt:
    - no-new-privileges:true
    deploy:
      resources:
        limits:
          cpus: "1"
          memory: "256M"
    build:
      context: ".."
      dockerfile: docker/Dockerfile
    pull_policy: build
    entrypoint:
    - python3
    - "-m"
    - cotick.launch.deploy.setup
    cap_add:
    - CHOWN
    - DAC_OVERRIDE
    - FOWNER
    - FSETID
    network_mode: none
    volumes:
    - ./config/supervise.sh:/etc/cotick/supervise.sh:ro,z
    - state:/state
    - ./results:/data/results:z
    - login-coordinator:/logins/coordinator
    - login-vehicles:/logins/vehicles
    - login-roadside:/logins/roadside
    - login-broker:/logins/broker
    - ./config/alerts.yaml:/configs/alerts.yaml:z
    - ./config/dashboard.json:/configs/dashboard.json:z
    - ./config/dashboards.yaml:/configs/dashboards.yaml:z
    - ./config/datasources.yaml:/configs/datasources.yaml:z
    - ./config/mosquitto.acl:/configs/mosquitto.acl:z
    - ./config/mosquitto.conf:/configs/mosquitto.conf:z
    - ./config/prometheus.yaml:/configs/prometheus.yaml:z
    - ./config/supervise.sh:/configs/supervise.sh:z
  coordinator:
    image: localhost/cotick-vehicle-road
    user: "10001:10001"
    cap_drop:
    - ALL
    security_opt:
    - no-new-privileges:true
    deploy:
      resources:
        limits:
          cpus: "1"
          memory: "1024M"
    pull_policy: never
    entrypoint:
    - sh
    - /etc/cotick/supervise.sh
    command:
    - cotick
    - coordinator
    - --restartable
    - --out=/data/results
    - --join-timeout=10min
    - --
    - vehicle-road
    working_dir: /scenario
    environment:
      COTICK_BROKER: mqtt://broker:1883
      COTICK_RUN: vehicle-road
      COTICK_PATIENCE: "10min"
      COTICK_USERNAME: coordinator
      COTICK_PASSWORD_FILE: /run/login/password
      COTICK_METRICS_HOST: "0.0.0.0"
      COTICK_METRICS_PORT: "9464"
      COTICK_LOG_FORMAT: plain
      SERVICE: coordinator
      MOST_RESTARTS: "10"
      FINAL_STATUSES: "0 1 2 130"
    volumes:
    - ./config/supervise.sh:/etc/cotick/supervise.sh:ro,z
    - state:/state
    - login-coordinator:/run/login:ro
    - ./results:/data/results:z
    depends_on:
      setup:
        condition: service_completed_successfully
      broker:
        condition: service_started
    restart: on-failure:10
    stop_grace_period: "15s"
    healthcheck:
      test:
      - CMD
      - python3
      - "-IS"
      - "-c"
      - import http.client as h, sys; c = h.HTTPConnection('127.0.0.1', 9464); c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)
      interval: "10s"
      timeout: "5s"
      retries: 6
      start_period: "60s"
  vehicles:
    image: localhost/cotick-vehicle-road
    user: "10001:10001"
    cap_drop:
    - ALL
    security_opt:
    - no-new-privileges:true
    deploy:
      resources:
        limits:
          cpus: "1"
          memory: "1024M"
    pull_policy: never
    entrypoint:
    - sh
    - /etc/cotick/supervise.sh
    command:
    - cotick
    - entity
    - --
    - vehicle-road
    - vehicles
    working_dir: /scenario
    environment:
      COTICK_BROKER: mqtt://broker:1883
      COTICK_RUN: vehicle-road
      COTICK_PATIENCE: "10min"
      COTICK_USERNAME: vehicles
      COTICK_PASSWORD_FILE: /run/login/password
      COTICK_METRICS_HOST: "0.0.0.0"
      COTICK_METRICS_PORT: "9464"
      COTICK_LOG_FORMAT: plain
      SERVICE: vehicles
      MOST_RESTARTS: "10"
      FINAL_STATUSES: "1 2"
    volumes:
    - ./config/supervise.sh:/etc/cotick/supervise.sh:ro,z
    - state:/state
    - login-vehicles:/run/login:ro
    depends_on:
      setup:
        condition: service_completed_successfully
      broker:
        condition: service_started
    restart: on-failure:10
    stop_grace_period: "15s"
    healthcheck:
      test:
      - CMD
      - python3
      - "-IS"
      - "-c"
      - import http.client as h, sys; c = h.HTTPConnection('127.0.0.1', 9464); c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)
      interval: "10s"
      timeout: "5s"
      retries: 6
      start_period: "60s"
  roadside:
    image: localhost/cotick-vehicle-road
    user: "10001:10001"
    cap_drop:
    - ALL
    security_opt:
    - no-new-privileges:true
    deploy:
      resources:
        limits:
          cpus: "1"
          memory: "1024M"
    pull_policy: never
    entrypoint:
    - sh
    - /etc/cotick/supervise.sh
    command:
    - cotick
    - entity
    - --
    - vehicle-road
    - roadside
    working_dir: /scenario
    environment:
      COTICK_BROKER: mqtt://broker:1883
      COTICK_RUN: vehicle-road
      COTICK_PATIENCE: "10min"
      COTICK_USERNAME: roadside
      COTICK_PASSWORD_FILE: /run/login/password
      COTICK_METRICS_HOST: "0.0.0.0"
      COTICK_METRICS_PORT: "9464"
      COTICK_LOG_FORMAT: plain
      SERVICE: roadside
      MOST_RESTARTS: "10"
      FINAL_STATUSES: "1 2"
    volumes:
    - ./config/supervise.sh:/etc/cotick/supervise.sh:ro,z
    - state:/state
    - login-roadside:/run/login:ro
    depends_on:
      setup:
        condition: service_completed_successfully
      broker:
        condition: service_started
    restart: on-failure:10
    stop_grace_period: "15s"
    healthcheck:
      test:
      - CMD
      - python3
      - "-IS"
      - "-c"
      - import http.client as h, sys; c = h.HTTPConnection('127.0.0.1', 9464); c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)
      interval: "10s"
      timeout: "5s"
      retries: 6
      start_period: "60s"
  broker:
    image: docker.io/library/eclipse-mosquitto:2.0
    user: "1883:1883"
    cap_drop:
    - ALL
    security_opt:
    - no-new-privileges:true
    deploy:
      resources:
        limits:
          cpus: "1"
          memory: "512M"
    entrypoint:
    - sh
    - /etc/cotick/supervise.sh
    command:
    - mosquitto
    - "-c"
    - /etc/cotick/mosquitto.conf
    volumes:
    - ./config/supervise.sh:/etc/cotick/supervise.sh:ro,z
    - state:/state:ro
    - ./config/mosquitto.conf:/etc/cotick/mosquitto.conf:ro,z
    - ./config/mosquitto.acl:/etc/cotick/mosquitto.acl:ro,z
    - login-broker:/run/login:ro
    depends_on:
      setup:
        condition: service_completed_successfully
    restart: on-failure:10
    stop_grace_period: "15s"
    healthcheck:
      test:
      - CMD
      - nc
      - "-w"
      - "3"
      - "127.0.0.1"
      - "1883"
      interval: "10s"
      timeout: "5s"
      retries: 6
      start_period: "60s"
  prometheus:
    image: docker.io/prom/prometheus:v2.53.4
    user: "65534:65534"
    cap_drop:
    - ALL
    security_opt:
    - no-new-privileges:true
    deploy:
      resources:
        limits:
          cpus: "1"
          memory: "1024M"
    entrypoint:
    - sh
    - /etc/cotick/supervise.sh
    command:
    - prometheus
    - --config.file=/etc/cotick/prometheus.yaml
    - --storage.tsdb.path=/prometheus
    volumes:
    - ./config/supervise.sh:/etc/cotick/supervise.sh:ro,z
    - state:/state:ro
    - ./config/prometheus.yaml:/etc/cotick/prometheus.yaml:ro,z
    - ./config/alerts.yaml:/etc/cotick/alerts.yaml:ro,z
    - data-prometheus:/prometheus
    depends_on:
      setup:
        condition: service_completed_successfully
    restart: on-failure:10
    stop_grace_period: "15s"
    healthcheck:
      test:
      - CMD
      - wget
      - "-q"
      - "-O"
      - /dev/null
      - http://127.0.0.1:9090/-/ready
      interval: "10s"
      timeout: "5s"
      retries: 6
      start_period: "60s"
    ports:
    - "127.0.0.1:9090:9090/tcp"
  grafana:
    image: docker.io/grafana/grafana:11.6.0
    user: "472:472"
    cap_drop:
    - ALL
    security_opt:
    - no-new-privileges:true
    deploy:
      resources:
        limits:
          cpus: "1"
          memory: "512M"
    entrypoint:
    - sh
    - /etc/cotick/supervise.sh
    command:
    - /run.sh
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/cotick/dashboards/cotick.json
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_LOG_LEVEL: warn
    volumes:
    - ./config/supervise.sh:/etc/cotick/supervise.sh:ro,z
    - state:/state:ro
    - ./config/datasources.yaml:/etc/grafana/provisioning/datasources/cotick.yaml:ro,z
    - ./config/dashboards.yaml:/etc/grafana/provisioning/dashboards/cotick.yaml:ro,z
    - ./config/dashboard.json:/etc/cotick/dashboards/cotick.json:ro,z
    - data-grafana:/var/lib/grafana
    depends_on:
      setup:
        condition: service_completed_successfully
    restart: on-failure:10
    stop_grace_period: "15s"
    healthcheck:
      test:
      - CMD
      - wget
      - "-q"
      - "-O"
      - /dev/null
      - http://127.0.0.1:3000/api/health
      interval: "10s"
      timeout: "5s"
      retries: 6
      start_period: "60s"
    ports:
    - "127.0.0.1:3000:3000/tcp"
  outcome:
    image: localhost/cotick-vehicle-road
    user: "10001:10001"
    cap_drop:
    - ALL
    security_opt:
    - no-new-privileges:true
    deploy:
      resources:
        limits:
          cpus: "1"
          memory: "256M"
    pull_policy: never
    entrypoint:
    - sh
    - /etc/cotick/supervise.sh
    volumes:
    - ./config/supervise.sh:/etc/cotick/supervise.sh:ro,z
    - state:/state:ro
    depends_on:
      setup:
        condition: service_completed_successfully
volumes:
  state: {}
  login-coordinator: {}
  login-vehicles: {}
  login-roadside: {}
  login-broker: {}
  data-prometheus: {}
  data-grafana: {}
