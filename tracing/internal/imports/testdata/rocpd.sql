-- The run of rocprofv3.json as a database, without its PC samples. A tilde stands for the process's UUID.
CREATE TABLE rocpd_metadata~ (tag, value);
CREATE TABLE rocpd_string~ (id INTEGER PRIMARY KEY, string);
CREATE TABLE rocpd_info_node~ (id INTEGER PRIMARY KEY, hostname);
CREATE TABLE rocpd_info_process~ (id INTEGER PRIMARY KEY, pid, start, command, extdata);
CREATE TABLE rocpd_info_agent~ (id INTEGER PRIMARY KEY, type, type_index, name, product_name, extdata);
CREATE TABLE rocpd_info_pmc~ (id INTEGER PRIMARY KEY, name);
CREATE TABLE rocpd_info_kernel_symbol~ (id INTEGER PRIMARY KEY, kernel_name, display_name, arch_vgpr_count);
CREATE TABLE rocpd_track~ (id INTEGER PRIMARY KEY, tid, name_id);
CREATE TABLE rocpd_event~ (id INTEGER PRIMARY KEY, category_id, stack_id, correlation_id, extdata);
CREATE TABLE rocpd_region~ (pid, tid, start, end, name_id, event_id);
CREATE TABLE rocpd_sample~ (track_id, timestamp, event_id);
CREATE TABLE rocpd_pmc_event~ (event_id, pmc_id, value);
CREATE TABLE rocpd_kernel_dispatch~ (pid, agent_id, kernel_id, dispatch_id, queue_id, stream_id, start, end,
  group_segment_size, workgroup_size_x, workgroup_size_y, workgroup_size_z, grid_size_x, grid_size_y, grid_size_z,
  region_name_id, event_id);
CREATE TABLE rocpd_memory_copy~ (pid, tid, start, end, name_id, dst_agent_id, src_agent_id, size, stream_id, event_id);
CREATE TABLE rocpd_memory_allocate~ (pid, tid, agent_id, type, level, start, end, address, size, event_id);
CREATE VIEW IF NOT EXISTS rocpd_kernel_dispatch AS SELECT * FROM rocpd_kernel_dispatch~;

INSERT INTO rocpd_metadata~ (tag, value) VALUES ('schema_version', '3');
INSERT INTO rocpd_string~ (id, string) VALUES
  (1, 'HIP_RUNTIME_API_EXT'), (2, 'HSA_CORE_API'), (3, 'MARKER_CORE_RANGE_API'), (4, 'RCCL_API'),
  (5, 'KERNEL_DISPATCH'), (6, 'MEMORY_COPY'), (7, 'MEMORY_ALLOCATION'), (10, ''), (11, 'hipLaunchKernel'),
  (12, 'hsa_init'), (13, 'roctxThreadRangeA'), (14, 'roctxProcessRangeA'), (15, 'ncclAllReduce'),
  (16, 'MEMORY_COPY_HOST_TO_DEVICE'), (17, 'renamed');
INSERT INTO rocpd_info_node~ (id, hostname) VALUES (1, 'node9');
INSERT INTO rocpd_info_process~ (id, pid, start, command, extdata) VALUES
  (70, 70, 1, '/usr/bin/train --secret a/b', '{"summary":false,"kernel_rename":true}');
INSERT INTO rocpd_info_agent~ (id, type, type_index, name, product_name, extdata) VALUES
  (0, 'CPU', 0, 'EPYC', 'EPYC', '{}'),
  (6, 'GPU', 4, 'gfx942', 'AMD Instinct MI300X', '{"id":{"handle":104},"cu_count":304,"location_id":38144,"domain":0,
    "uuid":{"bytes":{"value0":1,"value1":2,"value7":255}},"mem_banks":[{"size_in_bytes":2048}]}');
INSERT INTO rocpd_info_pmc~ (id, name) VALUES (7, 'SQ_WAVES'), (8, 'VALUUtilization');
INSERT INTO rocpd_info_kernel_symbol~ (id, kernel_name, display_name, arch_vgpr_count) VALUES
  (3, '_Z5saxpyv.kd', 'saxpy()', 8);
INSERT INTO rocpd_track~ (id, tid, name_id) VALUES (1, 70, 3);
INSERT INTO rocpd_event~ (id, category_id, stack_id, correlation_id, extdata) VALUES
  (21, 1, 2, 0, '{}'), (22, 2, 10, 0, '{}'), (23, 3, 1, 0, '{"message":"step"}'), (24, 3, 4, 0, '{"message":"epoch"}'),
  (25, 3, 5, 0, '{"message":"here"}'), (26, 4, 7, 0, '{}'), (27, 5, 2, 0, '{}'), (28, 5, 9, 6, '{}'),
  (29, 6, 3, 0, '{}'), (30, 7, 8, 0, '{}');
INSERT INTO rocpd_region~ (pid, tid, start, end, name_id, event_id) VALUES
  (70, 70, 1100, 1200, 11, 21), (70, 70, 1050, 1060, 12, 22), (70, 70, 1000, 1500, 13, 23),
  (70, 70, 900, 4000, 14, 24), (70, 70, 1600, 1700, 15, 26);
INSERT INTO rocpd_sample~ (track_id, timestamp, event_id) VALUES (1, 1300, 25);
INSERT INTO rocpd_pmc_event~ (event_id, pmc_id, value) VALUES (27, 7, 10.0), (27, 8, 0.5), (27, 7, 6.0);
INSERT INTO rocpd_kernel_dispatch~ (pid, agent_id, kernel_id, dispatch_id, queue_id, stream_id, start, end,
  group_segment_size, workgroup_size_x, workgroup_size_y, workgroup_size_z, grid_size_x, grid_size_y, grid_size_z,
  region_name_id, event_id) VALUES
  (70, 6, 3, 1, 1, 5, 2000, 2500, 512, 64, 1, 1, 130, 2, 1, 10, 27),
  (70, 6, 3, 2, 0, 5, 5000, 5001, 0, 0, 0, 0, 0, 0, 0, 17, 28);
INSERT INTO rocpd_memory_copy~ (pid, tid, start, end, name_id, dst_agent_id, src_agent_id, size, stream_id, event_id)
  VALUES (70, 70, 3000, 3100, 16, 6, 0, 4096, 5, 29);
INSERT INTO rocpd_memory_allocate~ (pid, tid, agent_id, type, level, start, end, address, size, event_id) VALUES
  (70, 70, 6, 'ALLOC', 'REAL', 1800, 1810, 255, 64, 30);
