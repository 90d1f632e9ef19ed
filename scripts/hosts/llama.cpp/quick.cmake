# Shortens the build of llama-server for tests. Most of its time goes into the same templates of the
# standard library, so files are compiled forty at a time, and only the arithmetic is optimised.

# Further arguments name files that stay apart, since their own names clash with another file's.
function(compile_together target)
    get_target_property(sources ${target} SOURCES)
    get_target_property(folder ${target} SOURCE_DIR)
    list(FILTER sources INCLUDE REGEX "\\.cpp$")
    set(count 0)
    foreach(source IN LISTS sources)
        get_filename_component(name "${source}" NAME)
        get_filename_component(path "${source}" ABSOLUTE BASE_DIR "${folder}")
        math(EXPR group "${count} / 40")
        math(EXPR count "${count} + 1")
        if(NOT name IN_LIST ARGN)
            set_source_files_properties("${path}" TARGET_DIRECTORY ${target}
                PROPERTIES SKIP_UNITY_BUILD_INCLUSION OFF UNITY_GROUP ${group})
        endif()
    endforeach()
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endfunction()

function(shorten_build)
    compile_together(llama llama-kv-cache-dsv4.cpp modern-bert.cpp)
    compile_together(llama-common chat-tts-norm.cpp gemma4.cpp json.cpp)
    compile_together(mtmd mtmd-helper.cpp mtmd-helper-gen.cpp mtmd-helper-video-ffmpeg.cpp)
    compile_together(server-context)
    compile_together(llama-server-impl)
    target_compile_options(ggml-cpu PRIVATE -O2)
endfunction()

cmake_language(DEFER CALL shorten_build)
