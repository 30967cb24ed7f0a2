add_compile_definitions("SAMPLE_GRAPH=\"${CMAKE_CURRENT_SOURCE_DIR}/sample_graph.json\"")
tenon_add_folder(.)
