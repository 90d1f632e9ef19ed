# Shortens the build of llama-server for tests. Most of its time goes into the same templates of the
# standard library, so files are compiled together, and only the arithmetic is optimised.

function(compile_together target)
    get_target_property(sources ${target} SOURCES)
    get_target_property(folder ${target} SOURCE_DIR)
    foreach(source IN LISTS sources)
        get_filename_component(name "${source}" NAME)
        get_filename_component(path "${source}" ABSOLUTE BASE_DIR "${folder}")
        if(name IN_LIST ARGN)
            set(apart ON)
        else()
            set(apart OFF)
        endif()
        set_source_files_properties("${path}" TARGET_DIRECTORY ${target}
            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ${apart})
    endforeach()
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 40)
endfunction()

function(shorten_build)
    # The files that are named define something that another file defines too.
    compile_together(llama)
    compile_together(llama-common gemma4.cpp json.cpp)
    compile_together(mtmd)
    compile_together(server-context)
    compile_together(llama-server-impl)
    target_compile_options(ggml-cpu PRIVATE -O2)
endfunction()

cmake_language(DEFER CALL shorten_build)
