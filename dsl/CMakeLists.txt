weft_layer(weft_dsl)
# These files define file-private names, such as `Kind`, that would collide in a unity build.
set_source_files_properties(source/definition_scanner.cpp source/evaluated_value.cpp source/names.cpp source/special_forms.cpp
                            source/subscripts.cpp source/type_names.cpp source/syntax/tokens.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
