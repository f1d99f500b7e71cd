// Generates beam.msh, an irregular mesh of 1,830 tetrahedra, with Gmsh 4.8.4: gmsh -3 beam.geo
SetFactory("OpenCASCADE");
Box(1) = {0, 0, 0, 1, 0.2, 0.2};
Mesh.MeshSizeMax = 0.05;
