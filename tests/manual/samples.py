"""A few made-up rows with the columns of each public trace that the manual imports."""

OPENB_NODES = "sn,cpu_milli,memory_mib,gpu,model\nnode-0,64000,262144,2,T4\n"
OPENB_PODS = (
    "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,pod_phase,creation_time,deletion_time,scheduled_time\n"
    "pod-0,4000,8192,1,460,T4,LS,Running,0,100,0\n"
)
TRACES = {
    "openb_node_list_all_node.csv": OPENB_NODES,
    "openb_node_list_gpu_node.csv": OPENB_NODES,
    "openb_pod_list_default.csv": OPENB_PODS,
    "node_info_df.csv": "gpu_model,gpu_capacity_num,cpu_num,node_name\nA10,2,64,1\n",
    "job_info_df.csv": (
        "job_name,organization,gpu_model,cpu_request,gpu_request,worker_num,submit_time,duration,job_type\n"
        "7,3,A10,4.0,1.0,2,0.0,900.0,HP\n"
    ),
    "disaggregated_DLRM_trace.csv": (
        "instance_sn,role,app_name,cpu_request,cpu_limit,gpu_request,gpu_limit,rdma_request,rdma_limit,memory_request,"
        "memory_limit,disk_request,disk_limit,max_instance_per_node,creation_time,scheduled_time,deletion_time\n"
        "a,HN,app,4,4,1,1,10,10,20.0,20.0,30.5,40.0,3,,,\n"
    ),
}
SWF = "; Version: 2.2\n; MaxNodes: 2\n; MaxProcs: 4\n1 0 3 60 2 12.5 -1 2 120 -1 1 1 1 -1 1 -1 -1 -1\n"
