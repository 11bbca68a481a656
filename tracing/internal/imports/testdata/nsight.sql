-- An export of Nsight Systems with the columns of 2025 and 2026, as a script for SQLite.
-- Two processes use the same correlations, and each sees another GPU as its device 0.
CREATE TABLE StringIds (id INTEGER NOT NULL PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO StringIds VALUES
  (1, '_Z5saxpyv'), (2, 'saxpy()'), (3, 'saxpy'), (4, 'cudaLaunchKernel_v7000'), (5, 'cuLaunchKernel'),
  (6, 'cudaMemcpyAsync_ptsz_v7000'), (7, 'cudaMemsetAsync_v3020'), (8, 'cudaStreamSynchronize_v3020'),
  (9, 'cudaGraphLaunch_v10000'), (10, 'step'), (11, 'pt_autograd_0'), (12, 'Lazy Function Loading'),
  (13, 'cudaStreamBeginCapture_v10000'), (14, 'cudaStreamEndCapture_v10000');

CREATE TABLE TARGET_INFO_SESSION_START_TIME (utcEpochNs INTEGER, utcTime TEXT, localTime TEXT);
INSERT INTO TARGET_INFO_SESSION_START_TIME VALUES (1767225600000000000, '2026-01-01T00:00:00', '2026-01-01T00:00:00');
CREATE TABLE TARGET_INFO_SYSTEM_ENV (globalVid INTEGER, name TEXT, value TEXT);
INSERT INTO TARGET_INFO_SYSTEM_ENV VALUES (1 << 48, 'CpuCores', '8'), (1 << 48, 'Hostname', 'node-1');
CREATE TABLE META_DATA_EXPORT (name TEXT, value TEXT);
INSERT INTO META_DATA_EXPORT VALUES ('EXPORT_PRODUCT_NAME', 'NVIDIA Nsight Systems'), ('EXPORT_PARAM_TIME_SHIFT', '0');
CREATE TABLE DIAGNOSTIC_EVENT (severity INTEGER, text TEXT, globalPid INTEGER);
INSERT INTO DIAGNOSTIC_EVENT VALUES (2, 'Not all CUDA events might have been collected.', 1 << 48 | (1 << 24));

CREATE TABLE PROCESSES (globalPid INTEGER, pid INTEGER, name TEXT);
INSERT INTO PROCESSES VALUES
  (1 << 48 | (1 << 24), 1, 'init'), (1 << 48 | (100 << 24), 100, '/usr/bin/python3'), (1 << 48 | (200 << 24), 200, 'worker');
CREATE TABLE MPI_RANKS (globalTid INTEGER, rank INTEGER);
INSERT INTO MPI_RANKS VALUES (1 << 48 | (200 << 24) | 200, 3);
CREATE TABLE ThreadNames (nameId INTEGER, priority INTEGER, globalTid INTEGER);
INSERT INTO ThreadNames VALUES (11, 20, 1 << 48 | (100 << 24) | 101);

CREATE TABLE TARGET_INFO_GPU (
  vmId INTEGER, id INTEGER, name TEXT, busLocation TEXT, totalMemory INTEGER, smCount INTEGER, uuid TEXT,
  cuDevice INTEGER, computeMajor INTEGER, computeMinor INTEGER);
INSERT INTO TARGET_INFO_GPU VALUES
  (1 << 48, 0, 'H100', '0000:3B:00.0', 1000, 132, 'aaaa', 1, 9, 0),
  (1 << 48, 1, 'H100', '0000:5D:00.0', 1000, 132, 'bbbb', 0, 9, 0);
CREATE TABLE TARGET_INFO_CUDA_DEVICE (gpuId INTEGER, cudaId INTEGER, pid INTEGER, uuid TEXT);
INSERT INTO TARGET_INFO_CUDA_DEVICE VALUES (1, 0, 100, NULL), (0, 0, 200, NULL);

CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (
  start INTEGER, end INTEGER, eventClass INTEGER, globalTid INTEGER, correlationId INTEGER, nameId INTEGER,
  returnValue INTEGER, callchainId INTEGER);
INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES
  (1100, 1110, 0, 1 << 48 | (100 << 24) | 100, 1, 4, 0, NULL),
  (1100, 1110, 67, 1 << 48 | (100 << 24) | 100, 1, 4, 0, 1),
  (1150, 1160, 1, 1 << 48 | (200 << 24) | 200, 1, 5, 0, NULL),
  (1200, 1210, 0, 1 << 48 | (100 << 24) | 100, 2, 6, 0, NULL),
  (1300, 1310, 0, 1 << 48 | (100 << 24) | 100, 3, 7, 0, NULL),
  (1400, 1410, 0, 1 << 48 | (100 << 24) | 101, 4, 4, 0, NULL),
  (1500, 1510, 0, 1 << 48 | (100 << 24) | 100, 5, 9, 0, NULL),
  (1600, 1610, 0, 1 << 48 | (100 << 24) | 100, 6, 9, 0, NULL),
  (1700, 1790, 0, 1 << 48 | (100 << 24) | 100, 7, 8, 0, NULL);

CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (
  start INTEGER, end INTEGER, deviceId INTEGER, contextId INTEGER, greenContextId INTEGER, streamId INTEGER,
  correlationId INTEGER, globalPid INTEGER, demangledName INTEGER, shortName INTEGER, mangledName INTEGER,
  registersPerThread INTEGER, gridX INTEGER, gridY INTEGER, gridZ INTEGER, blockX INTEGER, blockY INTEGER, blockZ INTEGER,
  staticSharedMemory INTEGER, dynamicSharedMemory INTEGER, graphNodeId INTEGER, graphId INTEGER);
INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES
  (1120, 1140, 0, 1, NULL, 7, 1, 1 << 48 | (100 << 24), 2, 3, 1, 32, 4, 2, 1, 128, 1, 1, 16, 32, NULL, NULL),
  (1170, 1190, 0, 1, NULL, 7, 1, 1 << 48 | (200 << 24), 2, 3, 1, 32, 1, 1, 1, 1, 1, 1, 0, 0, NULL, NULL),
  (1420, 1440, 0, 1, NULL, 7, 4, 1 << 48 | (100 << 24), 2, 3, 1, 32, 1, 1, 1, 1, 1, 1, 0, 0, NULL, NULL),
  (1520, 1540, 0, 1, NULL, 7, 5, 1 << 48 | (100 << 24), 2, 3, 1, 32, 1, 1, 1, 1, 1, 1, 0, 0, 2 << 32 | 1, 2);

CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (
  start INTEGER, end INTEGER, deviceId INTEGER, contextId INTEGER, streamId INTEGER, correlationId INTEGER,
  globalPid INTEGER, bytes INTEGER, copyKind INTEGER, migrationCause INTEGER);
INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES
  (1220, 1240, 0, 1, 7, 2, 1 << 48 | (100 << 24), 512, 2, NULL),
  (1125, 1130, 0, 0, 0, NULL, 1 << 48 | (100 << 24), 4096, 11, 2);

CREATE TABLE CUPTI_ACTIVITY_KIND_MEMSET (
  start INTEGER, end INTEGER, deviceId INTEGER, contextId INTEGER, streamId INTEGER, correlationId INTEGER,
  globalPid INTEGER, value INTEGER, bytes INTEGER);
INSERT INTO CUPTI_ACTIVITY_KIND_MEMSET VALUES (1320, 1340, 0, 1, 7, 3, 1 << 48 | (100 << 24), 0, 64);

CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE (
  start INTEGER, end INTEGER, deviceId INTEGER, contextId INTEGER, streamId INTEGER, correlationId INTEGER,
  globalPid INTEGER, graphId INTEGER, graphExecId INTEGER);
INSERT INTO CUPTI_ACTIVITY_KIND_GRAPH_TRACE VALUES (1620, 1780, 0, 1, 7, 6, 1 << 48 | (100 << 24), 4, 5);

CREATE TABLE CUPTI_ACTIVITY_KIND_SYNCHRONIZATION (
  start INTEGER, end INTEGER, deviceId INTEGER, contextId INTEGER, streamId INTEGER, correlationId INTEGER,
  globalPid INTEGER, syncType INTEGER);
INSERT INTO CUPTI_ACTIVITY_KIND_SYNCHRONIZATION VALUES (1705, 1785, 0, 1, 7, 7, 1 << 48 | (100 << 24), 3);

CREATE TABLE CUPTI_ACTIVITY_KIND_OVERHEAD (start INTEGER, end INTEGER, globalTid INTEGER, nameId INTEGER);
INSERT INTO CUPTI_ACTIVITY_KIND_OVERHEAD VALUES (1102, 1108, 1 << 48 | (100 << 24) | 100, 12);

CREATE TABLE NVTX_EVENTS (
  start INTEGER, end INTEGER, eventType INTEGER, text TEXT, globalTid INTEGER, endGlobalTid INTEGER, textId INTEGER);
INSERT INTO NVTX_EVENTS VALUES
  (900, NULL, 75, 'a domain', 1 << 48 | (100 << 24) | 100, NULL, NULL),
  (1000, NULL, 59, NULL, 1 << 48 | (100 << 24) | 100, NULL, 10),
  (1090, 1115, 59, 'aten::mul, seq = 4, op_id = 17, sizes = [[2]]', 1 << 48 | (100 << 24) | 100, NULL, NULL),
  (1190, 1215, 60, 'load', 1 << 48 | (100 << 24) | 100, NULL, NULL),
  (1250, NULL, 34, 'loaded', 1 << 48 | (100 << 24) | 100, NULL, NULL),
  (1290, 1315, 60, 'request', 1 << 48 | (100 << 24) | 100, 1 << 48 | (100 << 24) | 102, NULL),
  (1380, 1450, 59, 'backward', 1 << 48 | (100 << 24) | 100, NULL, NULL),
  (1390, 1415, 59, 'autograd::engine::evaluate_function: Mul, op_id = 18', 1 << 48 | (100 << 24) | 101, NULL, NULL);
